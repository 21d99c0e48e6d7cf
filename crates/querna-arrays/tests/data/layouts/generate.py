"""Writes `codecs.zarr.zip` with zarr-python, numcodecs and pcodec. Every array holds 1, 2, 3, ... in C order."""

import lzma
import warnings
from pathlib import Path
from typing import Any

import numcodecs
import numpy as np
import zarr
from zarr.codecs import BytesCodec, ShardingCodec, TransposeCodec
from zarr.codecs.numcodecs import LZMA, PCodec
from zarr.storage import ZipStore

RAMP = np.arange(1, 97).reshape(4, 4, 6)

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    raw = [{"id": lzma.FILTER_DELTA, "dist": 4}, {"id": lzma.FILTER_LZMA2, "preset": 1}]
    turned = TransposeCodec(order=(2, 0, 1))
    variants: dict[str, dict[str, Any]] = {
        "xz": {"zarr_format": 2, "compressors": numcodecs.LZMA()},
        "alone": {"zarr_format": 2, "compressors": numcodecs.LZMA(lzma.FORMAT_ALONE)},
        "raw": {"zarr_format": 2, "compressors": numcodecs.LZMA(lzma.FORMAT_RAW, filters=raw)},
        "pcodec_v2": {"zarr_format": 2, "compressors": numcodecs.PCodec(equal_pages_up_to=20), "dtype": "f8"},
        "lzma": {"compressors": LZMA()},
        "pcodec": {"serializer": PCodec()},
        "turned_shards": {"filters": [turned], "serializer": ShardingCodec(chunk_shape=(2, 2, 2))},
        "turned_twice": {
            "filters": [turned],
            "serializer": ShardingCodec(chunk_shape=(2, 2, 2), codecs=[TransposeCodec(order=(1, 0, 2)), BytesCodec()]),
        },
    }
    with ZipStore(Path(__file__).parent / "codecs.zarr.zip", mode="w") as store:
        zarr.create_group(store)
        for name, options in variants.items():
            options = {"dtype": "i4", "compressors": None} | options
            array = zarr.create_array(store, name=name, shape=RAMP.shape, chunks=(2, 4, 6), **options)
            array[:] = RAMP
            assert (array[:] == RAMP).all(), name
