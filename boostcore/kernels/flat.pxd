# The kernels for Cython, on pointers and lengths. Each means what its namesake in Python does, on the calling thread.
#
# X is stored row by row, and bins column by column. The caller owns all memory. `weights` may be NULL, for equal ones.
# A bad value raises the exception that it would in Python; that an array is as long as stated cannot be checked.
#
# All may be called without the GIL. `best_split` and `reweight` take it only to raise. The others take it to check
# their arguments and make room, and release it for their loops.
#
# Compiled modules depend on these signatures and structs, and on this module's name: add to them, but change none.

from libc.stdint cimport int32_t, uint8_t


cdef struct Split:
    int32_t column
    int32_t bin
    bint missing_left
    double gain


cdef struct Stump:
    int32_t column
    int32_t bin
    bint missing_left
    int32_t left_class
    int32_t right_class
    double error


cdef struct Node:
    # One entry of each of a Tree's arrays, but for its values.
    int32_t column
    int32_t bin
    bint missing_left
    int32_t left
    double gain
    double weight


cdef struct Objective:
    const char* loss
    double loss_parameter        # quantile, huber_delta or tweedie_power, for a loss that has one
    double l1_regularization
    double l2_regularization


# Fills `bins` and n_columns * 255 `thresholds`. With a `max_bins` of 0 it reads the thresholds instead.
cdef int bin_columns(
    const double* X, Py_ssize_t n_rows, Py_ssize_t n_columns, int max_bins, double* thresholds, uint8_t* bins
) except -1 nogil

# Fills n_columns * 256 * 3 sums from the `n_listed` `rows`, or from every row if `rows` is NULL.
cdef int build_histogram(
    const uint8_t* bins, Py_ssize_t n_rows, Py_ssize_t n_columns, const double* gradients, const double* hessians,
    const Py_ssize_t* rows, Py_ssize_t n_listed, double* histogram,
) except -1 nogil

# Returns 1 and fills `split`, or returns 0 if there is none.
cdef int best_split(
    const double* histogram, Py_ssize_t n_columns, Py_ssize_t min_samples_leaf, double min_hessian_leaf,
    double l1_regularization, double l2_regularization, Split* split,
) except -1 nogil

cdef int best_stump(
    const uint8_t* bins, Py_ssize_t n_rows, Py_ssize_t n_columns, const int32_t* labels, const double* weights,
    Stump* stump,
) except -1 nogil

# Returns the number of nodes. `nodes` needs room for 2 * max_leaf_nodes - 1, and `values` for `n_outputs` a node: the
# number of classes, or 1 under "squared_error". Classes are whole numbers in `targets`. A `max_depth` of 0 is no limit.
cdef Py_ssize_t fit_tree(
    const uint8_t* bins, Py_ssize_t n_rows, Py_ssize_t n_columns, const double* targets, const double* weights,
    const char* criterion, Py_ssize_t max_depth, Py_ssize_t max_leaf_nodes, Py_ssize_t min_samples_leaf,
    Node* nodes, double* values, Py_ssize_t n_outputs,
) except -1 nogil

# Prunes in place, and returns the number of nodes that are left.
cdef Py_ssize_t prune_tree(
    Node* nodes, Py_ssize_t n_nodes, double* values, Py_ssize_t n_outputs, double ccp_alpha
) except -1 nogil

# Tree.apply: fills each row's node.
cdef int apply_tree(
    const Node* nodes, Py_ssize_t n_nodes, const uint8_t* bins, Py_ssize_t n_rows, Py_ssize_t n_columns, int32_t* leaves
) except -1 nogil

# Fills `n_nodes` values. `loss_parameter` is quantile or huber_delta, for a loss that has one.
cdef int refit_leaves(
    const int32_t* leaves, Py_ssize_t n_rows, const double* residuals, const double* weights, const char* loss,
    double loss_parameter, double* values, Py_ssize_t n_nodes,
) except -1 nogil

# Updates `log_weights` in place, and fills `weights`.
cdef int reweight(
    double* log_weights, Py_ssize_t n_rows, const double* losses, double step, double* weights
) except -1 nogil

# Updates n_columns + 1 `coefficients` in place.
cdef int batch_step(
    const double* X, Py_ssize_t n_rows, Py_ssize_t n_columns, const double* targets, const double* weights,
    Objective objective, double learning_rate, double* coefficients, double* mean_loss,
) except -1 nogil

# Updates n_columns + 1 `coefficients` in place. There is one of the `learning_rates` for each batch.
cdef int sgd_pass(
    const double* X, Py_ssize_t n_rows, Py_ssize_t n_columns, const double* targets, const double* weights,
    Objective objective, const Py_ssize_t* order, Py_ssize_t n_visits, Py_ssize_t batch_size,
    const double* learning_rates, double* coefficients,
) except -1 nogil

# Returns the column, and fills its `coefficient`.
cdef Py_ssize_t componentwise_step(
    const double* X, Py_ssize_t n_rows, Py_ssize_t n_columns, const double* residuals, const double* weights,
    double* coefficient,
) except -1 nogil
