"""Pretrained encoders on pictures: frozen, looking twice, and fine-tuned."""
