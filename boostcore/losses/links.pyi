import numpy as np

NUMBER_LINKS: tuple[str, ...]
CLASS_LINKS: tuple[str, ...]

def apply_link(link: str, scores: np.ndarray, n_threads: int = 1) -> None: ...
