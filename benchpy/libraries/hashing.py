"""The hash that tells one build of a library from another, in stored runs and on a cluster."""

import xxhash


def content_hash(path: str) -> str:
    digest = xxhash.xxh3_128()
    with open(path, "rb", buffering=0) as file:
        while chunk := file.read(1 << 16):
            digest.update(chunk)
    return digest.hexdigest()
