"""How far a network's estimate should give way to x, along smooth shapes that no baseline sees."""

from torch import Tensor, nn

SHAPES, _FACTS, _WIDTH = 5, 4, 64


class Doubt(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.hidden = nn.Sequential(
            nn.Linear(SHAPES * _FACTS, _WIDTH), nn.SiLU(), nn.Linear(_WIDTH, _WIDTH), nn.SiLU()
        )
        self.head = nn.Linear(_WIDTH, SHAPES)
        for weight in self.head.parameters():
            nn.init.zeros_(weight)

    def forward(self, facts: Tensor, moves: Tensor, more: float = 0.0) -> Tensor:
        """The sum of `moves` (batch, shape, mode), each by the share that its `facts` call for."""
        shares = (4 * self.head(self.hidden(facts.flatten(1))) - 2 + more).sigmoid()
        return (shares[:, None] @ moves)[:, 0]
