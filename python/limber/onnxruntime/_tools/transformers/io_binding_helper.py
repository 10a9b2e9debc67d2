"""Finds the dtype for a type as NodeArg writes it, such as "tensor(float)"."""

from typing import Any

import numpy as np

from limber._binding import DTYPES, type_name

DTYPE_NAMES = {type_name(name): name for name in [*DTYPES.values(), "bfloat16"]}


class TypeHelper:
    @staticmethod
    def ort_type_to_numpy_type(ort_type: str) -> Any:
        return np.dtype(DTYPE_NAMES[ort_type]).type

    @staticmethod
    def ort_type_to_torch_type(ort_type: str) -> Any:
        import torch

        return getattr(torch, DTYPE_NAMES[ort_type])
