from enum import IntEnum

import numpy as np

class Purpose(IntEnum):
    BINNING = 1
    VALIDATION = 2
    FOLDS = 3
    SUBSAMPLE = 4
    SPLIT_SAMPLE = 5
    FEATURES = 6
    BOOTSTRAP = 7
    RESAMPLE = 8
    MEMBER_SEED = 9
    ROW_ORDER = 10
    CROSS_VALIDATION = 11
    SPLIT_NOISE = 12
    CLASS_MIX = 13
    COPIES = 14
    DERIVED = 15

def stream_key(seed: int, purpose: Purpose, number: int) -> int: ...
def uniforms(key: int, count: int) -> np.ndarray: ...
def are_drawn(key: int, numbers: np.ndarray | int, chance: float) -> np.ndarray: ...
def uniforms_at(key: int, numbers: np.ndarray) -> np.ndarray: ...
