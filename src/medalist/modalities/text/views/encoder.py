"""A pretrained transformer that turns a text into one vector. Nothing else in the package downloads text models."""

import numpy as np
import torch
from torch import Tensor, nn

from medalist.errors import InputError
from medalist.modalities.text.views.cleaning import COLUMN_BREAK

ENGLISH_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
MOST_TOKENS = 128
BATCH_ROWS = 32


def choose_model(asked: str, english: bool) -> str:
    return asked or (ENGLISH_MODEL if english else MULTILINGUAL_MODEL)


class Encoder(nn.Module):
    def __init__(self, name: str) -> None:
        super().__init__()
        try:
            import transformers
        except ImportError as error:
            raise InputError(
                "--pretrained needs an extra. In medalist's folder: pip install '.[pretrained]'"
            ) from error
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        try:
            self.tokeniser = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
            self.model = transformers.AutoModel.from_pretrained(name, trust_remote_code=False).float()
        except (OSError, ValueError) as error:
            raise InputError(
                f"--pretrained: cannot load the text encoder {name!r}. Give a model's name on Hugging Face or, "
                f"offline, a folder that holds it. ({str(error).splitlines()[0]})"
            ) from error
        self.tokeniser.pad_token = self.tokeniser.pad_token or self.tokeniser.eos_token
        self.width: int = self.model.config.hidden_size

    def tokenise(self, texts: list[str]) -> tuple[Tensor, ...]:
        separated = [text.replace(COLUMN_BREAK, f" {self.tokeniser.sep_token or '|'} ") or "." for text in texts]
        batch = self.tokeniser(separated, padding=True, truncation=True, max_length=MOST_TOKENS, return_tensors="pt")
        return batch["input_ids"], batch["attention_mask"]

    def forward(self, tokens: Tensor, mask: Tensor) -> Tensor:
        states = self.model(input_ids=tokens, attention_mask=mask).last_hidden_state
        return (states * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)

    @torch.no_grad()
    def embed(self, texts: list[str]) -> np.ndarray:
        """Unit vectors. Texts of like length share a batch, which saves most of the padding."""
        device = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
        self.to(device).eval()
        vectors, by_length = np.empty((len(texts), self.width), np.float32), np.argsort([len(text) for text in texts])
        for first in range(0, len(texts), BATCH_ROWS):
            rows = by_length[first : first + BATCH_ROWS]
            batch = self.tokenise([texts[row] for row in rows])
            vectors[rows] = nn.functional.normalize(self(*(tensor.to(device) for tensor in batch))).cpu().numpy()
        return vectors
