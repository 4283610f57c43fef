"""3 × 3 convolutions in a quarter of the multiplications: F(4 × 4, 3 × 3) of Lavin and Gray (arXiv 1509.09308)."""

import torch
from torch import Tensor, nn

TILE = 4
# Transformed filters take 36 floats for each pair of channels, so they are made a few at a time, inside the cache.
PAIRS_AT_ONCE = 2**16
# With fewer channels the transforms cost what they save, and a larger picture's tiles would be the memory peak.
MIN_CHANNELS, MAX_PIXELS = 256, 64**2


def _in_two_dimensions(rows: list[list[float]]) -> Tensor:
    matrix = torch.tensor(rows, dtype=torch.float32, device="cpu")
    return torch.kron(matrix, matrix)


INPUT = _in_two_dimensions(
    [
        [4, 0, -5, 0, 1, 0],
        [0, -4, -4, 1, 1, 0],
        [0, 4, -4, -1, 1, 0],
        [0, -2, -1, 2, 1, 0],
        [0, 2, -1, -2, 1, 0],
        [0, 4, 0, -5, 0, 1],
    ]
)
FILTER = _in_two_dimensions([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24**2
OUTPUT = _in_two_dimensions([[1, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]])


def suits(layer: nn.Conv2d, input: Tensor) -> bool:
    height, width = input.shape[-2:]
    form = layer.kernel_size, layer.stride, layer.padding, layer.dilation, layer.groups, layer.padding_mode
    return (
        form == ((3, 3), (1, 1), (1, 1), (1, 1), 1, "zeros")
        and (input.is_cpu and input.dtype == torch.float32)
        and min(layer.in_channels, layer.out_channels) >= MIN_CHANNELS
        and (height * width <= MAX_PIXELS and height % TILE == width % TILE == 0)
    )


def convolve(input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    count, channels, height, width = input.shape
    tiles = input.new_empty(len(INPUT), count, height * width // TILE**2 * channels)
    # A picture at a time, or three copies of the batch would be held.
    for index, picture in enumerate(input):
        patches = nn.functional.pad(picture, (1, 1, 1, 1)).unfold(1, TILE + 2, TILE).unfold(2, TILE + 2, TILE)
        tiles[:, index] = INPUT @ patches.permute(3, 4, 1, 2, 0).reshape(len(INPUT), -1)
    tiles = tiles.view(len(INPUT), -1, channels)
    parts = []
    for filters in weight.split(max(1, PAIRS_AT_ONCE // channels)):
        transformed = (FILTER @ filters.float().reshape(-1, 9).T).view(len(FILTER), -1, channels)
        parts.append((OUTPUT @ (tiles @ transformed.mT).flatten(1)).view(TILE**2, -1, len(filters)))
    out = torch.cat(parts, -1).view(TILE, TILE, count, height // TILE, width // TILE, -1)
    if bias is not None:
        out += bias
    return out.permute(2, 3, 0, 4, 1, 5).reshape(count, height, width, -1).permute(0, 3, 1, 2)
