"""The `[model]` table: which network, and its size."""

import flax.linen as nn
from jax.typing import DTypeLike

from sslax.errors import InputError
from sslax.models.convnet import ConvDecoder, ConvNet
from sslax.models.mlp import MLP, Activation
from sslax.models.unet import PatchDiscriminator, UNet
from sslax.models.wide_resnet import WideResNet
from sslax.schema import Choice, Count, Fraction, Natural, Positive, Widths

Shape = tuple[int, ...]


class MLPConfig(Choice, frozen=True, tag="mlp"):
    widths: tuple[Count, ...] = (256, 256)
    activation: Activation = "relu"

    def build(self, shape: Shape, outputs: int, dtype: DTypeLike) -> nn.Module:
        return MLP(outputs, self.widths, self.activation, dtype)

    def build_decoder(self, shape: Shape, dtype: DTypeLike) -> nn.Module:
        return MLP(shape, self.widths[::-1], self.activation, dtype)


class ConvNetConfig(Choice, frozen=True, tag="convnet"):
    widths: Widths = (32, 64, 128)
    momentum: Fraction = 0.999

    def build(self, shape: Shape, outputs: int, dtype: DTypeLike) -> nn.Module:
        _require_images(shape)
        return ConvNet(outputs, self.widths, self.momentum, dtype)

    def build_decoder(self, shape: Shape, dtype: DTypeLike) -> nn.Module:
        _require_images(shape)
        return ConvDecoder(shape, self.widths[::-1], self.momentum, dtype)


class WideResNetConfig(Choice, frozen=True, tag="wide_resnet"):
    depth: Count = 28
    width: Positive = 2.0
    stages: Count = 3
    momentum: Fraction = 0.999

    def __post_init__(self) -> None:
        if self.depth <= 4 or (self.depth - 4) % (2 * self.stages):
            raise ValueError(
                f"depth must be 4 plus a multiple of {2 * self.stages}, not {self.depth}"
            )

    def build(self, shape: Shape, outputs: int, dtype: DTypeLike) -> nn.Module:
        _require_images(shape)
        widths = tuple(max(round(16 * self.width), 1) << stage for stage in range(self.stages))
        blocks = (self.depth - 4) // (2 * self.stages)
        return WideResNet(outputs, widths, blocks, self.momentum, dtype)

    def build_decoder(self, shape: Shape, dtype: DTypeLike) -> nn.Module:
        raise InputError("a Wide ResNet has no decoder; use --model.name mlp or convnet")


class UNetConfig(Choice, frozen=True, tag="unet"):
    widths: Widths = (16, 32, 32)
    blocks: Natural = 2
    patch: Count = 1
    discriminator_widths: Widths = (32, 64, 64)

    def build(self, shape: Shape, outputs: int, dtype: DTypeLike) -> nn.Module:
        return self.build_decoder(shape, dtype)

    def build_decoder(self, shape: Shape, dtype: DTypeLike) -> nn.Module:
        raise InputError("a U-Net maps images to images; use --model.name mlp or convnet")

    def build_translator(
        self, outputs: int, smooth: bool, normalize: bool, dtype: DTypeLike
    ) -> nn.Module:
        return UNet(outputs, self.widths, self.blocks, self.patch, smooth, normalize, dtype)

    def build_critic(self, outputs: int, normalize: bool, dtype: DTypeLike) -> nn.Module:
        return PatchDiscriminator(outputs, self.discriminator_widths, normalize, dtype)


ModelConfig = MLPConfig | ConvNetConfig | WideResNetConfig | UNetConfig


def _require_images(shape: Shape) -> None:
    if len(shape) != 3:
        raise InputError(
            f"a convolutional model needs images, but each example has shape {shape}; "
            "use --model.name mlp"
        )
