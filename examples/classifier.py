"""Trains a network of two layers to read scikit-learn's handwritten digits. It needs scikit-learn.

Every product is an addmm: the layers with their bias and activation fused, the gradients, and the
update of each weight in place. The arrays are NumPy's, so it runs on the CPU.
"""

import numpy as np
from sklearn.datasets import load_digits

import rafter

HELD_OUT = 300
HIDDEN = 64
BATCH = 50
EPOCHS = 30
RATE = 0.2


class Network:
    def __init__(self, random: np.random.Generator, inputs: int, classes: int) -> None:
        self.w1 = random.normal(0, inputs**-0.5, (inputs, HIDDEN)).astype("float32")
        self.w2 = random.normal(0, HIDDEN**-0.5, (HIDDEN, classes)).astype("float32")
        self.b1, self.b2 = np.zeros(HIDDEN, "float32"), np.zeros(classes, "float32")

    def forward(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        hidden = rafter.addmm(self.b1, x, self.w1, activation="relu")
        return hidden, rafter.addmm(self.b2, hidden, self.w2)

    def learn(self, x: np.ndarray, labels: np.ndarray) -> None:
        """One step down the gradient of the cross-entropy."""
        hidden, scores = self.forward(x)
        d_scores = np.exp(scores - scores.max(1, keepdims=True))
        d_scores /= d_scores.sum(1, keepdims=True)
        d_scores[np.arange(len(x)), labels] -= 1
        d_hidden = rafter.addmm(None, d_scores, self.w2.T) * (hidden > 0)
        for w, b, given, d in (self.w1, self.b1, x, d_hidden), (self.w2, self.b2, hidden, d_scores):
            rafter.addmm(w, given.T, d, alpha=-RATE / len(x), out=w)
            b -= RATE * d.mean(0)


def main() -> None:
    images, digits = load_digits(return_X_y=True)
    images = (images / images.max()).astype("float32")
    count = len(images) - HELD_OUT
    random = np.random.default_rng(0)
    network = Network(random, images.shape[1], digits.max() + 1)
    for _ in range(EPOCHS):
        for batch in np.array_split(random.permutation(count), count // BATCH):
            network.learn(images[batch], digits[batch])
    right = network.forward(images)[1].argmax(1) == digits
    print(
        f"It reads {right[:count].mean():.1%} of its {count} training images rightly, "
        f"and {right[count:].mean():.1%} of {HELD_OUT} others"
    )


if __name__ == "__main__":
    main()
