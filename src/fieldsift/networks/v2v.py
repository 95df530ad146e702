"""The networks of V2V (Han et al. 2021): an autoencoder, a translator and its discriminator."""

from itertools import pairwise

from torch import Tensor, nn
from torch.nn.utils.parametrizations import spectral_norm

from fieldsift.networks.layers import GridNetwork, activation
from fieldsift.networks.unet import UNetBody

_WIDTHS = (16, 32, 64, 128)


class Autoencoder(GridNetwork):
    """One single-channel UNet for all variables. Its latent features are the bottleneck's."""

    body: UNetBody

    def __init__(self, period: int | None) -> None:
        body = UNetBody(1, 1, width=16, levels=3, batch_norm=False, dropout=0.0)
        super().__init__(body, reach=44, period=period, stride=8)

    def encode(self, fields: Tensor) -> Tensor:
        return nn.Sequential(self.body.stem, *self.body.contracting)(fields)


class _TranslatorBody(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.encoder = nn.ModuleList(
            nn.Sequential(nn.Conv2d(fine, coarse, 3, stride=2, padding=1), activation())
            for fine, coarse in pairwise((1, *_WIDTHS))
        )
        self.transforms = nn.ModuleList(
            nn.Sequential(nn.Conv2d(width, width, 3, padding=1), activation()) for width in _WIDTHS
        )
        self.decoder = nn.ModuleList(
            nn.Sequential(nn.ConvTranspose2d(coarse, fine, 4, stride=2, padding=1), activation())
            for fine, coarse in pairwise((_WIDTHS[0], *_WIDTHS))
        )
        self.head = nn.Conv2d(_WIDTHS[0], 1, 3, padding=1)

    def forward(self, features: Tensor) -> Tensor:
        skips = []
        for contract, transform in zip(self.encoder, self.transforms, strict=True):
            features = contract(features)
            skips.append(transform(features))
        features = features.new_zeros(())
        for expand in reversed(self.decoder):
            features = expand(features + skips.pop())
        return self.head(features)


class Translator(GridNetwork):
    """One variable to another: four halvings, and a mirrored decoder with transformed skips."""

    def __init__(self, period: int | None) -> None:
        super().__init__(_TranslatorBody(), reach=64, period=period, stride=16)


class Discriminator(nn.Module):
    """Four spectrally normalized layers. Gives each one's features; the last are the verdicts."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.ModuleList(
            spectral_norm(nn.Conv2d(fine, coarse, 3, stride=2, padding=1))
            for fine, coarse in pairwise((1, *_WIDTHS[:-1], 1))
        )
        self.activation = activation()

    def forward(self, fields: Tensor) -> list[Tensor]:
        features = [self.layers[0](fields)]
        for layer in self.layers[1:]:
            features.append(layer(self.activation(features[-1])))
        return features
