"""Tiny untrained models, laid out as downloads are."""

import json

from contests import WORDS

from medalist.training.pretrained.loading import transformers

SIZES = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}


def save_text_encoder(folder, words=(), architecture="bert"):
    library = transformers()
    library.set_seed(0)
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *(word for each in WORDS for word in each), *words]
    config = {
        "bert": library.BertConfig(vocab_size=len(words), intermediate_size=32, **SIZES),
        "t5": library.T5Config(vocab_size=len(words), d_model=32, d_kv=8, d_ff=32, num_layers=1, num_heads=2),
    }[architecture]
    library.AutoModel.from_config(config).save_pretrained(folder)
    library.BertTokenizer(vocab={word: at for at, word in enumerate(words)}).save_pretrained(folder)
    return str(folder)


def save_picture_encoder(folder, architecture="dinov2"):
    library = transformers()
    library.set_seed(0)
    config = {
        "dinov2": library.Dinov2Config(patch_size=14, image_size=56, mlp_ratio=1, **SIZES),
        "vit": library.ViTConfig(intermediate_size=32, **SIZES),
        "resnet": library.ResNetConfig(embedding_size=8, hidden_sizes=[8, 16], depths=[1, 1], layer_type="basic"),
    }[architecture]
    library.AutoModel.from_config(config).save_pretrained(folder)
    return str(folder)


def save_timm_network(folder, architecture="test_resnet", **model_args):
    import timm
    from timm.models._hub import save_for_hf

    save_for_hf(timm.create_model(architecture, **model_args), folder, safe_serialization=True)
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"model_args": model_args}))
    return str(folder)
