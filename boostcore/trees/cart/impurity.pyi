from enum import IntEnum

class Criterion(IntEnum):
    ERROR = 0
    GINI = 1
    ENTROPY = 2
    SQUARED_ERROR = 3
