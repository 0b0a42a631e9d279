# What `from boostcore.kernels cimport ...` offers. flat.pxd describes each.

from boostcore.kernels.flat cimport (
    Node,
    Objective,
    Split,
    Stump,
    apply_tree,
    batch_step,
    best_split,
    best_stump,
    bin_columns,
    build_histogram,
    componentwise_step,
    fit_tree,
    prune_tree,
    refit_leaves,
    reweight,
    sgd_pass,
)
