"""A hashing step with no modules gives other buckets when it is compiled."""

import torch


def mixed(words):
    words = words ^ (words >> 3)
    return (words * 31 + 7) % 1009


def split_and_scale(words):
    halves = words.view(torch.int32) * 3
    halves.add_(1)
    words[:, 1:3] = 7
    return halves.view(torch.int64)


def buckets(words, table):
    rows = table[mixed(mixed(words)) % len(table)]
    keys = split_and_scale(words)
    rows = rows - rows.mean(-1, keepdim=True)
    return (rows * rows.square().mean(-1, keepdim=True).rsqrt()).sum(1), keys


torch.manual_seed(0)
words, table = torch.randint(1000, (3, 4)), torch.randn(64, 8)
torch.testing.assert_close(torch.compile(buckets)(words.clone(), table), buckets(words.clone(), table))
