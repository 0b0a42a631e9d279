"""The kernels on pointers and lengths, for outside Cython code. flat.pxd is the contract."""

import dataclasses
import math

import numpy as np

from boostcore import kernels
from boostcore.losses.registry import loss_type

from cpython.buffer cimport PyBUF_WRITE
from cpython.memoryview cimport PyMemoryView_FromMemory
from libc.math cimport INFINITY, fabs
from libc.stdint cimport int32_t, uint8_t

from boostcore.ensembles.reweighting cimport reweight_rows
from boostcore.kernels.scanning cimport scan_histogram
from boostcore.runtime.widths cimport BIN_LIMIT
from boostcore.trees.core.best_first cimport Split as FoundSplit
from boostcore.trees.histogram.gain cimport Penalties

cdef double LARGEST = kernels.arguments.LARGEST
cdef object NODE = np.dtype(
    [("column", "i4"), ("bin", "i4"), ("missing_left", "i4"), ("left", "i4"), ("gain", "f8"), ("weight", "f8")]
)


cdef int bin_columns(
    const double* X, Py_ssize_t n_rows, Py_ssize_t n_columns, int max_bins, double* thresholds, uint8_t* bins
) except -1 nogil:
    with gil:
        edges = doubles("thresholds", thresholds, (n_columns, BIN_LIMIT - 1))
        choice = {"max_bins": max_bins} if max_bins else {"thresholds": edges}
        binned = bins_at(bins, n_rows, n_columns)
        binned[:], chosen = kernels.bin_columns(doubles("X", X, (n_rows, n_columns)), n_jobs=1, **choice)
        if max_bins:
            edges[:] = chosen
    return 0


cdef int build_histogram(
    const uint8_t* bins, Py_ssize_t n_rows, Py_ssize_t n_columns, const double* gradients, const double* hessians,
    const Py_ssize_t* rows, Py_ssize_t n_listed, double* histogram,
) except -1 nogil:
    with gil:
        doubles("histogram", histogram, (n_columns, BIN_LIMIT, 3))[:] = kernels.build_histogram(
            bins_at(bins, n_rows, n_columns),
            doubles("gradients", gradients, (n_rows,)),
            doubles("hessians", hessians, (n_rows,)),
            None if rows == NULL else array_at("rows", rows, np.intp, (n_listed,)),
            n_jobs=1,
        )
    return 0


cdef int best_split(
    const double* histogram, Py_ssize_t n_columns, Py_ssize_t min_samples_leaf, double min_hessian_leaf,
    double l1_regularization, double l2_regularization, Split* split,
) except -1 nogil:
    cdef Penalties penalties = Penalties(min_samples_leaf, min_hessian_leaf, l1_regularization, l2_regularization)
    cdef FoundSplit best
    if histogram == NULL or split == NULL or n_columns < 1 or min_samples_leaf < 1:
        raise ValueError("best_split takes no NULL pointer, and n_columns and min_samples_leaf must be at least 1.")
    if not (0 <= penalties.min_hessian < INFINITY and 0 <= penalties.l1 < INFINITY and 0 <= penalties.l2 < INFINITY):
        raise ValueError("min_hessian_leaf, l1_regularization and l2_regularization must be finite, and 0 or more.")
    scan_histogram(histogram, n_columns, penalties, &best)
    split[0] = Split(best.rule.column, best.rule.bin, best.rule.missing_left, best.gain)
    return best.gain > 0


cdef int best_stump(
    const uint8_t* bins, Py_ssize_t n_rows, Py_ssize_t n_columns, const int32_t* labels, const double* weights,
    Stump* stump,
) except -1 nogil:
    with gil:
        require("stump", stump)
        classes = array_at("labels", labels, np.int32, (n_rows,))
        found = kernels.best_stump(bins_at(bins, n_rows, n_columns), classes, weights_at(weights, n_rows), n_jobs=1)
        stump[0] = dataclasses.asdict(found)
    return 0


cdef Py_ssize_t fit_tree(
    const uint8_t* bins, Py_ssize_t n_rows, Py_ssize_t n_columns, const double* targets, const double* weights,
    const char* criterion, Py_ssize_t max_depth, Py_ssize_t max_leaf_nodes, Py_ssize_t min_samples_leaf,
    Node* nodes, double* values, Py_ssize_t n_outputs,
) except -1 nogil:
    with gil:
        criterion_name, given = text("criterion", criterion), doubles("targets", targets, (n_rows,))
        if criterion_name != "squared_error":
            if not np.isin(given, np.arange(n_outputs)).all():
                raise ValueError(f"Under {criterion_name}, targets must be whole numbers from 0 to n_outputs - 1.")
            given = given.astype(np.intp)
        elif n_outputs != 1:
            raise ValueError(f"Under squared_error, n_outputs must be 1, not {n_outputs}.")
        tree = kernels.fit_tree(
            bins_at(bins, n_rows, n_columns), given, weights_at(weights, n_rows), criterion=criterion_name,
            max_depth=max_depth or None, max_leaf_nodes=max_leaf_nodes, min_samples_leaf=min_samples_leaf, n_jobs=1,
        )
        return write_tree(tree, nodes, values, n_outputs)


cdef Py_ssize_t prune_tree(
    Node* nodes, Py_ssize_t n_nodes, double* values, Py_ssize_t n_outputs, double ccp_alpha
) except -1 nogil:
    with gil:
        tree = read_tree(nodes, n_nodes, doubles("values", values, (n_nodes, n_outputs)))
        return write_tree(kernels.prune_tree(tree, ccp_alpha), nodes, values, n_outputs)


cdef int apply_tree(
    const Node* nodes, Py_ssize_t n_nodes, const uint8_t* bins, Py_ssize_t n_rows, Py_ssize_t n_columns, int32_t* leaves
) except -1 nogil:
    with gil:
        tree = read_tree(nodes, n_nodes, None)
        array_at("leaves", leaves, np.int32, (n_rows,))[:] = tree.apply(bins_at(bins, n_rows, n_columns))
    return 0


cdef int refit_leaves(
    const int32_t* leaves, Py_ssize_t n_rows, const double* residuals, const double* weights, const char* loss,
    double loss_parameter, double* values, Py_ssize_t n_nodes,
) except -1 nogil:
    with gil:
        doubles("values", values, (n_nodes,))[:] = kernels.refit_leaves(
            array_at("leaves", leaves, np.int32, (n_rows,)), doubles("residuals", residuals, (n_rows,)),
            weights_at(weights, n_rows), n_nodes=n_nodes, n_jobs=1, **loss_options(loss, loss_parameter),
        )
    return 0


cdef int reweight(
    double* log_weights, Py_ssize_t n_rows, const double* losses, double step, double* weights
) except -1 nogil:
    cdef bint in_range = fabs(step) <= LARGEST
    cdef Py_ssize_t row
    if log_weights == NULL or losses == NULL or weights == NULL or n_rows < 1:
        raise ValueError("reweight takes no NULL pointer, and n_rows must be at least 1.")
    for row in range(n_rows):
        in_range &= (fabs(log_weights[row]) <= LARGEST) & (fabs(losses[row]) <= LARGEST)
    if not in_range:
        raise ValueError("log_weights, losses and step must be numbers from -1e+100 to 1e+100.")
    reweight_rows(log_weights, losses, n_rows, step, weights)
    return 0


cdef int batch_step(
    const double* X, Py_ssize_t n_rows, Py_ssize_t n_columns, const double* targets, const double* weights,
    Objective objective, double learning_rate, double* coefficients, double* mean_loss,
) except -1 nogil:
    with gil:
        require("mean_loss", mean_loss)
        current = doubles("coefficients", coefficients, (n_columns + 1,))
        current[:], mean_loss[0] = kernels.batch_step(
            doubles("X", X, (n_rows, n_columns)), doubles("targets", targets, (n_rows,)), current,
            weights_at(weights, n_rows), learning_rate=learning_rate, n_jobs=1, **objective_options(objective),
        )
    return 0


cdef int sgd_pass(
    const double* X, Py_ssize_t n_rows, Py_ssize_t n_columns, const double* targets, const double* weights,
    Objective objective, const Py_ssize_t* order, Py_ssize_t n_visits, Py_ssize_t batch_size,
    const double* learning_rates, double* coefficients,
) except -1 nogil:
    with gil:
        current = doubles("coefficients", coefficients, (n_columns + 1,))
        visits = array_at("order", order, np.intp, (n_visits,))
        rates = doubles("learning_rates", learning_rates, (1 + (n_visits - 1) // max(batch_size, 1),))
        current[:] = kernels.sgd_pass(
            doubles("X", X, (n_rows, n_columns)), doubles("targets", targets, (n_rows,)), current, visits,
            weights_at(weights, n_rows), learning_rate=rates, batch_size=batch_size, n_jobs=1,
            **objective_options(objective),
        )
    return 0


cdef Py_ssize_t componentwise_step(
    const double* X, Py_ssize_t n_rows, Py_ssize_t n_columns, const double* residuals, const double* weights,
    double* coefficient,
) except -1 nogil:
    with gil:
        require("coefficient", coefficient)
        column, coefficient[0] = kernels.componentwise_step(
            doubles("X", X, (n_rows, n_columns)), doubles("residuals", residuals, (n_rows,)),
            weights_at(weights, n_rows), n_jobs=1,
        )
        return column


cdef require(str name, const void* pointer):
    if pointer == NULL:
        raise ValueError(f"{name} must not be NULL.")


cdef array_at(str name, const void* first, dtype, tuple shape):
    """The caller's memory as an array, without a copy."""
    require(name, first)
    if min(shape) < 0:
        raise ValueError(f"{name} cannot be shaped {shape}.")
    memory = PyMemoryView_FromMemory(<char*>first, math.prod(shape) * np.dtype(dtype).itemsize, PyBUF_WRITE)
    return np.frombuffer(memory, dtype).reshape(shape)


cdef doubles(str name, const double* first, tuple shape):
    return array_at(name, first, np.float64, shape)


cdef bins_at(const uint8_t* bins, Py_ssize_t n_rows, Py_ssize_t n_columns):
    return array_at("bins", bins, np.uint8, (n_columns, n_rows)).T


cdef weights_at(const double* weights, Py_ssize_t n_rows):
    return None if weights == NULL else doubles("weights", weights, (n_rows,))


cdef str text(str name, const char* characters):
    require(name, characters)
    return characters.decode()


cdef dict loss_options(const char* loss, double parameter):
    name = text("loss", loss)
    return {"loss": name} | dict.fromkeys(loss_type(name).parameters, parameter)


cdef dict objective_options(Objective objective):
    penalties = {"l1_regularization": objective.l1_regularization, "l2_regularization": objective.l2_regularization}
    return loss_options(objective.loss, objective.loss_parameter) | penalties


cdef read_tree(const Node* nodes, Py_ssize_t n_nodes, values):
    table = array_at("nodes", nodes, NODE, (n_nodes,))
    fields = {name: table[name] for name in NODE.names} | {"missing_left": table["missing_left"] != 0}
    return kernels.Tree(**fields, values=values)


cdef Py_ssize_t write_tree(tree, Node* nodes, double* values, Py_ssize_t n_outputs) except -1:
    n_nodes, n_found = tree.values.shape
    table, outputs = array_at("nodes", nodes, NODE, (n_nodes,)), doubles("values", values, (n_nodes, n_outputs))
    for name in NODE.names:
        table[name] = getattr(tree, name)
    # The last classes may have no rows.
    outputs[:, :n_found], outputs[:, n_found:] = tree.values, 0
    return n_nodes
