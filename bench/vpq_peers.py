"""Encoding and search in plain PyTorch: vpq's peers, and in float64 its references."""

from dataclasses import dataclass

import torch
from torch import Tensor

import rafter

# Of the block of scores that a peer holds at once. Smaller ones are bound by their launches.
BLOCK_SCORES = 2**30
# Keeps a product's rows within 65535 blocks of 32, the most that a grid's second axis holds.
MOST_PIECES = 2_000_000
# Rows whose least score stands for them all, in the first stage of a search.
GROUP_ROWS = 128


def block_length(scores_each: int) -> int:
    return max(1, BLOCK_SCORES // scores_each)


def ranking_scores(points: Tensor, means: Tensor, squares: Tensor) -> Tensor:
    """Squared distances, less each point's own squared length. float32 may use TF32."""
    torch.backends.cuda.matmul.allow_tf32 = True
    return torch.addmm(squares, points, means.T, alpha=-2)


def encode(x: Tensor, centers: Tensor, codebook: Tensor) -> tuple[Tensor, Tensor]:
    """Labels, and a byte for each code of a shared codebook."""
    words, length = codebook.shape
    pq_dim = x.shape[1] // length
    center_squares, word_squares = centers.square().sum(1), codebook.square().sum(1)
    labels, codes = [], []
    step = block_length(max(len(centers), pq_dim * words))
    for rows in x.split(min(step, MOST_PIECES // pq_dim)):
        labels.append(ranking_scores(rows, centers, center_squares).argmin(1))
        pieces = (rows - centers[labels[-1]]).view(-1, length)
        nearest = ranking_scores(pieces, codebook, word_squares).argmin(1)
        codes.append(nearest.byte().view(-1, pq_dim))
    return torch.cat(labels), torch.cat(codes)


def _least_by_groups(scores: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """The k least lie in the k groups with the least minima, so topk need not read the rest."""
    groups = scores.view(len(scores), -1, GROUP_ROWS)
    best = groups.amin(2).topk(min(k, groups.shape[1]), largest=False, sorted=False).indices
    kept = groups.gather(1, best[:, :, None].expand(-1, -1, GROUP_ROWS))
    least, places = kept.flatten(1).topk(k, largest=False, sorted=False)
    return least, best.gather(1, places // GROUP_ROWS) * GROUP_ROWS + places % GROUP_ROWS


def exact_search(x: Tensor, squares: Tensor, queries: Tensor, k: int, by_groups: bool) -> Tensor:
    """Each query's k nearest rows of x, which has a whole number of groups."""
    step = max(1, block_length(len(queries)) // GROUP_ROWS) * GROUP_ROWS
    least, rows = [], []
    for first in range(0, len(x), step):
        block = slice(first, first + step)
        scores = ranking_scores(queries, x[block], squares[block])
        found = _least_by_groups(scores, k) if by_groups else scores.topk(k, largest=False)
        least.append(found[0])
        rows.append(found[1] + first)
    return torch.cat(rows, 1).gather(1, torch.cat(least, 1).topk(k, largest=False).indices)


def unpack(encoded: Tensor, pq_dim: int, pq_bits: int) -> tuple[Tensor, Tensor]:
    """The labels and codes of encoded rows."""
    places = torch.arange(32, device=encoded.device)
    bits = (encoded[:, :, None].long() >> places[:8] & 1).flatten(1)
    fields = bits[:, 32 : 32 + pq_dim * pq_bits].unflatten(1, (pq_dim, pq_bits))
    return (bits[:, :32] << places).sum(1), (fields << places[:pq_bits]).sum(2)


@dataclass(frozen=True)
class Reference:
    """A quantiser in float64, whose pq_dim divides its dim."""

    centers: Tensor
    codebooks: Tensor
    """One for each subspace, even if they are the same."""

    @classmethod
    def of(cls, quantiser: rafter.VPQ) -> "Reference":
        centers, codebooks = (
            torch.from_numpy(array).to(quantiser.device, torch.float64)
            for array in (quantiser.centers, quantiser.codebooks)
        )
        return cls(centers, codebooks.expand(quantiser.pq_dim, -1, -1))

    def encode(self, x: Tensor) -> tuple[Tensor, Tensor]:
        x = x.double()
        labels = torch.cdist(x, self.centers).argmin(1)
        pieces = (x - self.centers[labels]).unflatten(1, (len(self.codebooks), -1))
        return labels, torch.cdist(pieces.transpose(0, 1), self.codebooks).argmin(2).T

    def decode(self, labels: Tensor, codes: Tensor) -> Tensor:
        subspaces = torch.arange(len(self.codebooks), device=codes.device)
        return self.centers[labels] + self.codebooks[subspaces, codes.long()].flatten(1)

    def excess(self, x: Tensor, labels: Tensor, codes: Tensor) -> float:
        """How far these codes' total squared error lies above an exhaustive encoder's."""
        given = (self.decode(labels, codes) - x).square().sum()
        return float(given / (self.decode(*self.encode(x)) - x).square().sum() - 1)
