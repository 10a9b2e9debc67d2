"""PyTorch models: what `limber.compile` makes of an exported program, and torch.compile's backend."""

from limber.pytorch._model import Model

__all__ = ["Model"]
