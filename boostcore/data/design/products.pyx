"""Products with a design Z, without BLAS, whose sums change with the number of threads."""

import numpy as np

from boostcore.data.design.matrix cimport Design, Row, RowRoom, SummingJob, add_multiple, dot
from boostcore.runtime.pool cimport RowJob
from boostcore.runtime.widths cimport row_t

cdef enum:
    ROWS_AT_ONCE = 4      # so that each sum is loaded and stored a quarter as often


def product(Design design, coefficients, int n_threads):
    """Return Z times each row of `coefficients`, shaped (those rows, Z's rows)."""
    cdef Product job = Product()
    job.design, job.room, job.coefficients = design, RowRoom(design, n_threads), design.spread(coefficients)
    job.result = result = np.empty((len(coefficients), design.n_rows))
    job.run_over(design.n_rows, design.row_nanoseconds * len(coefficients), n_threads)
    return result


def add_column(Design design, Py_ssize_t column, const double[::1] steps, double[:, ::1] scores, int n_threads):
    """Add one column of the dense matrix, times each of `steps`, to a row of `scores`. No other column is read."""
    if not 0 <= column < design.n_matrix_columns or (scores.shape[0], scores.shape[1]) != (len(steps), design.n_rows):
        raise ValueError("The column must be of the dense matrix, and the scores must have a row for each step.")
    cdef ColumnAddition job = ColumnAddition()
    job.design, job.column, job.steps, job.scores = design, column, steps, scores
    job.run_over(design.n_rows, 2.0 * len(steps), n_threads)


def transposed_product(Design design, const double[:, ::1] vectors, int n_threads):
    """Return Zᵀ times each row of `vectors`, shaped (those rows, Z's columns)."""
    if vectors.shape[1] != design.n_rows:
        raise ValueError(f"The vectors have {vectors.shape[1]} entries for {design.n_rows} rows.")
    cdef TransposedProduct job = TransposedProduct(design, vectors.shape[0] * design.n_places, n_threads, ROWS_AT_ONCE)
    job.vectors = vectors
    return job.sums().reshape(vectors.shape[0], design.n_places)[:, design.places]


def weighted_gram(Design design, columns, const double[::1] weights, int n_threads):
    """Return the rows `columns` of ZᵀWZ."""
    cdef Gram job = Gram(design, len(columns) * design.n_places, n_threads, ROWS_AT_ONCE)
    job.chosen, job.weights = design.places[columns], weights
    return job.sums().reshape(len(columns), design.n_places)[:, design.places]


def column_moments(Design design, const double[::1] weights, int n_threads):
    """Return each column's weighted sum, sum of squares, and sum of the weights of its stored cells."""
    cdef MomentsJob job = MomentsJob(design, 4 * design.n_places, n_threads)
    job.weights = weights
    by_place = job.sums().reshape(4, design.n_places)
    # Sparse columns keep their three sums side by side, for one cache miss in place of three.
    sparse = by_place.reshape(design.n_places, 4)[design.n_dense:, :3].T
    dense = by_place.ravel()[:4 * design.n_dense].reshape(4, design.n_dense)[:3]
    return np.hstack([dense, sparse])[:, design.places]


cdef class Product(RowJob):
    cdef Design design
    cdef RowRoom room
    cdef const double[:, ::1] coefficients
    cdef double[:, ::1] result

    cdef void run_block(self, row_t start, row_t n_rows, int thread) noexcept nogil:
        cdef Row row = self.room.row(thread)
        cdef row_t number, k
        for number in range(start, start + n_rows):
            self.design.load(number, &row)
            for k in range(self.result.shape[0]):
                self.result[k, number] = dot(&row, &self.coefficients[k, 0])


cdef class ColumnAddition(RowJob):
    cdef Design design
    cdef Py_ssize_t column
    cdef const double[::1] steps
    cdef double[:, ::1] scores

    cdef void run_block(self, row_t start, row_t n_rows, int thread) noexcept nogil:
        cdef const char* cells = self.design.matrix + self.column * self.design.column_stride
        cdef double value, centre = self.design.centres[self.column], scale = self.design.scales[self.column]
        cdef const char* cell
        cdef row_t number, k
        for number in range(start, start + n_rows):
            cell = cells + number * self.design.row_stride
            value = (<const float*>cell)[0] if self.design.matrix_itemsize == 4 else (<const double*>cell)[0]
            for k in range(self.steps.shape[0]):
                self.scores[k, number] += (value - centre) * scale * self.steps[k]


cdef class TransposedProduct(SummingJob):
    cdef const double[:, ::1] vectors

    cdef double factor(self, Py_ssize_t k, row_t number, const Row* row) noexcept nogil:
        return self.vectors[k, number]

    cdef void add_rows(self, row_t start, row_t stop, double* sums, int thread) noexcept nogil:
        cdef Row rows[ROWS_AT_ONCE]
        cdef double factors[ROWS_AT_ONCE]
        cdef Py_ssize_t i, k, count, n_places = self.design.n_places
        for i in range(ROWS_AT_ONCE):
            rows[i] = self.room.row(thread * ROWS_AT_ONCE + i)
        while start < stop:
            count = min(<row_t>ROWS_AT_ONCE, stop - start)
            for i in range(count):
                self.design.load(start + i, &rows[i])
            for k in range(self.length // n_places):
                for i in range(count):
                    factors[i] = self.factor(k, start + i, &rows[i])
                if count == ROWS_AT_ONCE:
                    add_four(rows, factors, sums + k * n_places)
                else:
                    for i in range(count):
                        add_multiple(&rows[i], factors[i], sums + k * n_places)
            start += count


cdef inline void add_four(const Row* rows, const double* factors, double* sums) noexcept nogil:
    cdef const double* first = rows[0].dense
    cdef const double* second = rows[1].dense
    cdef const double* third = rows[2].dense
    cdef const double* fourth = rows[3].dense
    cdef double a = factors[0], b = factors[1], c = factors[2], d = factors[3]
    cdef Py_ssize_t i, row
    for i in range(rows[0].n_dense):
        sums[i] += (a * first[i] + b * second[i]) + (c * third[i] + d * fourth[i])
    for row in range(ROWS_AT_ONCE):
        for i in range(rows[row].n_sparse if factors[row] else 0):
            sums[rows[row].places[i]] += factors[row] * rows[row].values[i]


cdef class Gram(TransposedProduct):
    cdef const Py_ssize_t[::1] chosen
    cdef const double[::1] weights

    cdef double factor(self, Py_ssize_t k, row_t number, const Row* row) noexcept nogil:
        cdef Py_ssize_t i, place = self.chosen[k]
        if place < row.n_dense:
            return row.dense[place] * self.weights[number]
        for i in range(row.n_sparse):
            if row.places[i] == place:
                return row.values[i] * self.weights[number]
        return 0


cdef class MomentsJob(SummingJob):
    cdef const double[::1] weights

    cdef void add_rows(self, row_t start, row_t stop, double* sums, int thread) noexcept nogil:
        cdef Row row = self.room.row(thread)
        cdef double weight, total = 0
        cdef double* three
        cdef row_t number, i, n_dense = row.n_dense
        for number in range(start, stop):
            self.design.load(number, &row)
            weight = self.weights[number]
            total += weight
            for i in range(n_dense):
                sums[i] += weight * row.dense[i]
                sums[n_dense + i] += weight * row.dense[i] * row.dense[i]
            for i in range(row.n_sparse):
                three = sums + 4 * row.places[i]
                three[0] += weight * row.values[i]
                three[1] += weight * row.values[i] * row.values[i]
                three[2] += weight
        for i in range(n_dense):
            sums[2 * n_dense + i] = total
