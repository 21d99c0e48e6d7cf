"""The floor of a job on arrays: the time to decompress the chunks that it touches, and do nothing else."""

from __future__ import annotations

import itertools
import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

import deflate
import h5py
import numcodecs
import numpy as np
import zarr
from engines import THREADS

# The indices that a job reads along each axis. None stands for all.
Selection = Sequence[Iterable[int] | None]
Decoder = Callable[[], object]


def positions(shape: Sequence[int], chunks: Sequence[int], selection: Selection) -> Iterator[tuple[int, ...]]:
    along_axes = [
        sorted({index // side for index in (range(length) if indices is None else indices)})
        for length, side, indices in itertools.zip_longest(shape, chunks, selection)
    ]
    return itertools.product(*along_axes)


def zarr_chunks(path: Path, selection: Selection) -> Iterator[Decoder]:
    array, codec = zarr.open_array(path), numcodecs.Zstd()
    cells = np.zeros(array.chunks, array.dtype)
    for position in positions(array.shape, array.chunks, selection):
        file = path / array.metadata.encode_chunk_key(position)
        if file.exists():
            yield partial(codec.decode, file.read_bytes(), cells)


def hdf5_chunks(path: Path, name: str, selection: Selection) -> Iterator[Decoder]:
    with h5py.File(path) as file:
        array = file[name]
        size = math.prod(array.chunks) * array.dtype.itemsize
        for position in positions(array.shape, array.chunks, selection):
            corner = tuple(index * side for index, side in zip(position, array.chunks, strict=True))
            if array.id.get_chunk_info_by_coord(corner).size:
                yield partial(deflate.zlib_decompress, array.id.read_direct_chunk(corner)[1], size)


def floor(path: Path, name: str, selection: Selection = ()) -> float:
    """Seconds for libzstd or libdeflate to decode the whole chunks from memory, if all threads shared that evenly."""
    chunks = zarr_chunks(path / name, selection) if path.is_dir() else hdf5_chunks(path, name, selection)
    seconds = 0.0
    for decode in chunks:
        start = time.thread_time()
        decode()
        seconds += time.thread_time() - start
    return seconds / THREADS
