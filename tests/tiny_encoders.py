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


def save_sound_encoder(folder, architecture="whisper"):
    library = transformers()
    library.set_seed(0)
    if architecture == "whisper":
        sizes = {f"{half}_{size}": 2 for half in ("encoder", "decoder") for size in ("layers", "attention_heads")}
        sizes |= {"d_model": 16, "encoder_ffn_dim": 16, "decoder_ffn_dim": 16, "max_source_positions": 50}
        config = library.WhisperConfig(vocab_size=8, pad_token_id=0, max_target_positions=4, **sizes)
    else:
        config = library.Wav2Vec2Config(conv_dim=(8,) * 7, num_conv_pos_embeddings=4, intermediate_size=16, **SIZES)
    library.AutoModel.from_config(config).save_pretrained(folder)
    return str(folder)
