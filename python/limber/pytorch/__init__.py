"""What `limber.compile` makes of a PyTorch model, and the backend of torch.compile."""

from limber.pytorch._model import Model

__all__ = ["Model"]
