"""Keeps large arrays in memory-mapped files, so that the system can page them out and no second learner is needed.

Inside `allocate_on_disk`, NumPy takes its memory from here. The files have no names: they vanish with their arrays,
or with the process, so nothing is left behind that could be taken for a finished cache.
"""

import contextlib
import contextvars
import os
import tempfile

cimport numpy as cnp
from cpython.pycapsule cimport PyCapsule_New
from libc.stdint cimport uint8_t
from libc.stdlib cimport calloc, free, malloc
from libc.string cimport memcpy, strcpy
from posix.mman cimport MAP_FAILED, MAP_SHARED, PROT_READ, PROT_WRITE, madvise, mmap, munmap

cdef extern from "numpy/arrayobject.h":
    ctypedef struct PyDataMemAllocator:
        void* (*malloc)(void* context, size_t size) noexcept nogil
        void* (*calloc)(void* context, size_t count, size_t size) noexcept nogil
        void* (*realloc)(void* context, void* data, size_t size) noexcept nogil
        void (*free)(void* context, void* data, size_t size) noexcept nogil

    ctypedef struct PyDataMem_Handler:
        char name[127]
        uint8_t version
        PyDataMemAllocator allocator

    object PyDataMem_SetHandler(object handler)

cdef extern from *:
    """
    #include <sys/mman.h>
    #ifndef MADV_HUGEPAGE
    #define MADV_HUGEPAGE MADV_NORMAL
    #endif
    """
    const int HUGE_PAGES "MADV_HUGEPAGE"

cdef enum:
    MIN_SPILLED_BYTES = 1 << 20
    # Each block starts with its own size, padded so as to keep the data after it aligned.
    HEADER_BYTES = 64

cnp.import_array()

# The folder or None, and a list that takes what went wrong there.
_destination = contextvars.ContextVar("destination", default=(None, []))

cdef struct Header:
    size_t size
    bint is_mapped


@contextlib.contextmanager
def allocate_on_disk(folder):
    """Put the large arrays that are made inside in files under `folder`, or in memory if that is None."""
    if folder is None and _destination.get()[0] is None:
        yield
        return
    failures = []
    token, earlier_handler = _destination.set((folder, failures)), PyDataMem_SetHandler(capsule)
    try:
        yield
    except MemoryError:
        if not failures:
            raise
        raise failures[0] from None
    finally:
        PyDataMem_SetHandler(earlier_handler)
        _destination.reset(token)


cdef void* map_file(folder, size_t size) except NULL:
    cdef void* block = MAP_FAILED
    try:
        os.makedirs(folder, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder) as file:
            # Reserved now, since a write to a mapping that finds the disk full kills the process.
            if hasattr(os, "posix_fallocate"):
                os.posix_fallocate(file.fileno(), 0, size)
            else:
                file.writelines(bytes(MIN_SPILLED_BYTES) for _ in range(size // MIN_SPILLED_BYTES + 1))
                file.flush()
            block = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file.fileno(), 0)
    except OSError as error:
        message = f"{error.strerror}. cache_dir could not take {size / 1e6:,.0f} MB more"
        raise OSError(error.errno, message, os.fspath(folder)) from error
    if block == MAP_FAILED:
        raise MemoryError(f"{size / 1e6:,.0f} MB more of cache_dir could not be mapped.")
    # Histograms read rows from all over the bins, and with small pages each row would miss the TLB.
    madvise(block, size, HUGE_PAGES)
    return block


cdef void* new_block(size_t size, bint zeroed) noexcept nogil:
    cdef Header* header = NULL
    cdef bint is_mapped = False
    if size >= MIN_SPILLED_BYTES:
        with gil:
            folder, failures = _destination.get()
            is_mapped = folder is not None
            try:
                header = <Header*>map_file(folder, HEADER_BYTES + size) if is_mapped else NULL
            except BaseException as error:  # NumPy only learns that there is no memory; `allocate_on_disk` tells why
                failures.append(error)
    if not is_mapped:
        header = <Header*>(calloc(1, HEADER_BYTES + size) if zeroed else malloc(HEADER_BYTES + size))
    if header == NULL:
        return NULL
    header[0] = Header(size, is_mapped)
    return <char*>header + HEADER_BYTES


cdef inline Header* header_of(void* data) noexcept nogil:
    return <Header*>(<char*>data - HEADER_BYTES)


cdef void* allocate(void* context, size_t size) noexcept nogil:
    return new_block(size, False)


cdef void* allocate_zeros(void* context, size_t count, size_t size) noexcept nogil:
    return new_block(count * size, True)


cdef void* resize(void* context, void* data, size_t size) noexcept nogil:
    cdef void* moved = new_block(size, False)
    if moved != NULL and data != NULL:
        memcpy(moved, data, min(size, header_of(data).size))
        release(context, data, 0)
    return moved


cdef void release(void* context, void* data, size_t size) noexcept nogil:
    if data != NULL and header_of(data).is_mapped:
        munmap(header_of(data), HEADER_BYTES + header_of(data).size)
    elif data != NULL:
        free(header_of(data))


cdef PyDataMem_Handler handler
strcpy(handler.name, b"boostcore_spill")
handler.version = 1
handler.allocator.malloc, handler.allocator.calloc = allocate, allocate_zeros
handler.allocator.realloc, handler.allocator.free = resize, release
cdef object capsule = PyCapsule_New(&handler, b"mem_handler", NULL)
