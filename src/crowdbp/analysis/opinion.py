"""A second opinion, for models whose confidence is no probability."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from crowdbp.data.beliefs import Beliefs
from crowdbp.engine.shards import Shard, Shards
from crowdbp.models.registry import fit


@contextmanager
def second_opinion(shards: Shards) -> Iterator[None]:
    """Within the block, the shards hold the default model's beliefs."""
    shards.each(_set_aside)
    try:
        fit(shards)
        yield
    finally:
        shards.each(_restore)


def first_opinion(shard: Shard) -> Beliefs:
    beliefs: Beliefs = shard.kept["first opinion"]
    return beliefs


def _set_aside(shard: Shard) -> None:
    shard.kept["first opinion"] = shard.beliefs
    shard.beliefs = replace(shard.beliefs, p=shard.beliefs.p.copy())


def _restore(shard: Shard) -> None:
    shard.beliefs = shard.kept.pop("first opinion")
