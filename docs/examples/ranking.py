"""Ranks generated search results, whose rows come in no order."""

import numpy as np

import boostcore


def main() -> None:
    rng, n_results = np.random.default_rng(0), 20_000
    query, X = rng.integers(0, 800, n_results), rng.normal(size=(n_results, 6))
    relevance = np.clip(X[:, 0] + X[:, 1] * (X[:, 2] > 0) + rng.normal(0, 0.7, n_results), 0, 4).round()
    seen = query < 600

    # Early stopping holds out whole queries.
    ranker = boostcore.GradientBoostingRanker(early_stopping=True, metrics=["ndcg@10", "map@10"])
    ranker.fit(X[seen], relevance[seen], query_id=query[seen])

    shuffled = rng.permutation(X[~seen])
    print(f"NDCG@10 of a random order: {ranker.score(shuffled, relevance[~seen], query_id=query[~seen]):.3f}")
    print(f"NDCG@10 of the ranker:     {ranker.score(X[~seen], relevance[~seen], query_id=query[~seen]):.3f}")


if __name__ == "__main__":
    main()
