"""Attention CycleGAN's joint stage and text synthesis's editing stage, in eager PyTorch.

The networks are sslax's, layer for layer, in channels-last, with fused Adam and the data in memory.
Augmentation and the pool of past fakes are left out, which spares PyTorch a little.
"""

import itertools
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from benchmarks.torch_generative import DEVICE, Trainer, descend
from sslax.data.dataset import Dataset
from sslax.models.config import UNetConfig
from sslax.models.edges import NEIGHBORS, REACH, TOLERANCE
from sslax.training.config import Config


def activation(x: Tensor) -> Tensor:
    return functional.leaky_relu(x, 0.2)


def conv(before: int, after: int, stride: int = 1) -> nn.Conv2d:
    return nn.Conv2d(before, after, 3, stride, 1)


class UNet(nn.Module):
    def __init__(
        self, config: UNetConfig, outputs: int, smooth: bool, normalize: bool, code: int = 0
    ) -> None:
        super().__init__()
        self.patch, self.smooth, self.normalize = config.patch, smooth, normalize
        widths, deepest = config.widths, config.widths[-1]
        steps = list(enumerate(itertools.pairwise([3 * config.patch**2, *widths])))
        self.down = nn.ModuleList(conv(a, b, 2 if level else 1) for level, (a, b) in steps)
        self.code = nn.Linear(code, deepest) if code else None
        self.blocks = nn.ModuleList(
            nn.Sequential(conv(deepest, deepest), nn.LeakyReLU(0.2), conv(deepest, deepest))
            for _ in range(config.blocks)
        )
        self.up = nn.ModuleList(nn.Conv2d(b, a if smooth else 4 * a, 1) for _, (a, b) in steps[1:])
        self.after = nn.ModuleList(conv(width, width) for width in widths[1:-1])
        self.head = conv(widths[0], outputs * (1 if smooth else config.patch**2))

    def forward(self, x: Tensor, code: Tensor | None = None) -> Tensor:
        x, skips = functional.pixel_unshuffle(x, self.patch), []
        for layer in self.down:
            x = layer(x)
            if self.normalize:
                half, rest = x.chunk(2, 1)
                x = torch.cat([functional.group_norm(half, half.shape[1], eps=1e-3), rest], 1)
            skips.append(x := activation(x))
        if self.code:
            x = x + self.code(code)[..., None, None]
        for block in self.blocks:
            x = x + block(x) / 2
        for level in reversed(range(len(self.up))):
            x = activation(skips[level] + self.enlarge(self.up[level](x), 2))
            x = activation(self.after[level - 1](x)) if level else x
        return self.enlarge(self.head(x), self.patch)

    def enlarge(self, x: Tensor, factor: int) -> Tensor:
        if factor == 1:
            return x
        if self.smooth:
            return functional.interpolate(x, scale_factor=factor, mode="bilinear")
        return functional.pixel_shuffle(x, factor)


class Critic(nn.Sequential):
    def __init__(self, config: UNetConfig, outputs: int) -> None:
        widths = [3, *config.discriminator_widths]
        pairs = [
            (nn.Conv2d(*pair, 4, 2, 1), nn.LeakyReLU(0.2)) for pair in itertools.pairwise(widths)
        ]
        super().__init__(*itertools.chain(*pairs), nn.Conv2d(widths[-1], outputs, 1))

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x).mean((2, 3))


def follow_edges(config: Config, mask: Tensor, x: Tensor) -> Tensor:
    def neighbors(planes: Tensor, fill: float) -> Tensor:
        padded, (height, width) = functional.pad(planes, [REACH] * 4, value=fill), planes.shape[2:]
        corners = [(REACH + down, REACH + right) for down, right in NEIGHBORS]
        return torch.stack([padded[..., i : i + height, j : j + width] for i, j in corners])

    x = x.detach().contiguous()
    weights = (-(neighbors(x, 1e4) - x).abs().mean(2, keepdim=True) / TOLERANCE).softmax(0)
    for _ in range(config.method.edge_rounds):
        mask = (weights * neighbors(mask, 0)).sum(0)
    return mask


def penalty(config: Config, mask: Tensor) -> Tensor:
    method, means = config.method, mask.mean((1, 2, 3))
    shortfall = (method.least_coverage / (means + 1e-12)).clamp(min=1).log().mean()
    softness = method.softness_weight * (mask * (1 - mask)).mean()
    return shortfall + method.sparsity_weight * means.mean() + softness


def refusal(logits: Tensor) -> Tensor:
    return functional.softplus(logits).mean()


def cyclegan(config: Config, words: int) -> Trainer:
    method, model, fakes = config.method, config.model, {}
    if method.attention_share < 1:
        raise ValueError("only the joint stage is here; pass --method.attention_share 1")
    generators = [UNet(model, 3, False, False) for _ in "ab"]
    attenders, critics = (
        [UNet(model, 1, True, True) for _ in "ab"],
        [Critic(model, 1) for _ in "ab"],
    )

    def cross(d: int, x: Tensor) -> tuple[Tensor, Tensor]:
        mask = follow_edges(config, attenders[d](x).sigmoid(), x)
        return x + mask * ((generators[d](x) + (0.95 * x.clamp(-1, 1)).atanh()).tanh() - x), mask

    def forge(images: Tensor, captions: Tensor) -> Tensor:
        loss = 0
        for d, x in enumerate(images.chunk(2)):
            fake, mask = cross(d, x)
            returned, mask_back = cross(1 - d, fake)
            fakes[1 - d] = fake.detach()
            loss += refusal(-critics[1 - d](fake)) + penalty(config, mask)
            loss += method.cycle_weight * functional.l1_loss(returned, x)
            loss += method.agreement_weight * functional.l1_loss(mask_back, mask)
        return loss

    def judge(images: Tensor, captions: Tensor) -> Tensor:
        loss, real = 0, images.chunk(2)
        for d in range(2):
            sets = [real[d], fakes[d], *[real[1 - d]] * bool(method.foreign_share)]
            right, *refused = critics[d](torch.cat(sets)).chunk(len(sets))
            loss += refusal(-right) + refusal(torch.cat(refused))
        return loss

    forgers = [*generators, *attenders]
    return [(forge, forgers), (judge, critics)], [*forgers, *critics]


def text_synthesis(config: Config, words: int) -> Trainer:
    method, made = config.method, {}
    generator = UNet(config.model, 4, False, True, method.latent)
    critic = Critic(config.model, 1 + method.embedding)
    conditioner = nn.Linear(method.embedding, 2 * method.latent)
    reader = [nn.Embedding(words + 1, 64), nn.Conv1d(64, 128, 3, 1, 1)]
    reader.append(nn.Linear(128, method.embedding))

    def verdict(seen: Tensor, text: Tensor) -> Tensor:
        return seen[:, 0] + (seen[:, 1:] * text).sum(1)

    def forge(x: Tensor, captions: Tensor) -> Tensor:
        with torch.no_grad():
            features = reader[1](reader[0](captions).transpose(1, 2)).relu().amax(2)
            text = functional.normalize(reader[2](features))
        relevant = text.roll(-1, 0)
        mean, log_var = conditioner(relevant).chunk(2, 1)
        output = generator(x, mean + (log_var / 2).exp() * torch.randn_like(mean))
        gate = follow_edges(config, output[:, :1], x).sigmoid()
        fake = x + gate * (output[:, 1:].tanh() - x)
        made.update(text=text, relevant=relevant, fake=fake.detach())
        kl = (mean.square() + log_var.exp() - 1 - log_var).mean() / 2
        return (
            refusal(-verdict(critic(fake), relevant))
            + method.kl_weight * kl
            + penalty(config, gate)
        )

    def judge(x: Tensor, captions: Tensor) -> Tensor:
        real, fake = critic(torch.cat([x, made["fake"]])).chunk(2)
        wrong = verdict(real, made["text"].roll(1, 0)), verdict(fake, made["relevant"])
        return refusal(-verdict(real, made["text"])) + refusal(torch.cat(wrong))

    forgers = [generator, conditioner]
    return [(forge, forgers), (judge, [critic])], [*forgers, critic, *reader]


TRAINERS = {make.__name__: make for make in (cyclegan, text_synthesis)}


def build_step(config: Config, data: Dataset) -> tuple[Callable[[], None], int]:
    """Returns a function that takes one step, and the networks' parameter count."""
    updates, networks = TRAINERS[config.method.name](config, len(data.vocabulary))
    for network in networks:
        network.to(memory_format=torch.channels_last)
    images = torch.from_numpy(data.x_train).to(DEVICE) / 127.5 - 1
    captions = torch.tensor(data.annotations.get("captions_train", data.y_train[:, None]))
    captions = captions[:, 0].long().to(DEVICE)
    size = config.method.batch_size * (2 if config.method.name == "cyclegan" else 1)

    def draw() -> tuple[Tensor, Tensor]:
        rows = torch.randint(len(images), (size,), device=DEVICE)
        return images.index_select(0, rows).permute(0, 3, 1, 2), captions[rows]

    return descend(config, (updates, networks), draw)
