import numpy as np

LINKS: tuple[str, ...]

def apply_link(link: str, scores: np.ndarray, n_threads: int = 1) -> None: ...
