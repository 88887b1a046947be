"""The autoencoders, VAEs and the GAN in eager PyTorch, with fused Adam and the data in memory.

Each takes the same step as the last stage of sslax's method, the moving average included. The
autoencoders' penalty on their weights is left to AdamW's decay, which costs PyTorch nothing.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from benchmarks.torch_networks import MLP
from sslax.data.dataset import Dataset
from sslax.training.config import Config

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"

Update = tuple[Callable[[Tensor, Tensor], Tensor], list[nn.Module]]
"""A loss of (images in [0, 1], labels), and the networks that it moves."""
Trainer = tuple[list[Update], list[nn.Module]]
"""The updates, and every network of the method."""


def pair(config: Config, pixels: int, outputs: int, latent: int) -> tuple[MLP, MLP]:
    widths, activation = config.model.widths, config.model.activation
    return (
        MLP(pixels, *widths, outputs, activation=activation),
        MLP(latent, *widths[::-1], pixels, activation=activation),
    )


def sample(moments: Tensor) -> tuple[Tensor, Tensor]:
    """A code, and its posterior's KL from the prior."""
    mean, log_var = moments.chunk(2, 1)
    kl = 0.5 * (mean.square() + log_var.exp() - 1 - log_var).sum(1)
    return mean + (0.5 * log_var).exp() * torch.randn_like(mean), kl


def coins(x: Tensor) -> Tensor:
    return (torch.rand_like(x) < x).float()  # Several times faster than torch.bernoulli.


def autoencoder(config: Config, pixels: int, classes: int) -> Trainer:
    method = config.method
    encoder, decoder = networks = pair(config, pixels, method.latent, method.latent)

    l1 = method.sparsity == "l1"
    units, output = (torch.relu, functional.softplus) if l1 else (torch.sigmoid, torch.sigmoid)

    def loss(x: Tensor, y: Tensor) -> Tensor:
        seen = (
            x * (torch.rand_like(x) >= method.dropout) / (1 - method.dropout)
            if method.dropout
            else x
        )
        code = units(encoder(seen))
        error = functional.mse_loss(output(decoder(code)), x, reduction="sum") / len(x)
        if method.sparsity == "none" or not method.sparsity_weight:
            return error
        mean = code.mean(0)
        if l1:
            return error + method.sparsity_weight * mean.sum()
        rho = torch.full_like(mean, method.rho)
        return error + method.sparsity_weight * functional.binary_cross_entropy(
            mean, rho, reduction="sum"
        )

    return [(loss, list(networks))], list(networks)


def stacked_autoencoder(config: Config, pixels: int, classes: int) -> Trainer:
    widths = config.model.widths
    network = MLP(pixels, *widths, classes, activation=config.model.activation)
    idle = MLP(*widths[::-1], pixels)
    return [(lambda x, y: functional.cross_entropy(network(x), y), [network])], [network, idle]


def vae(config: Config, pixels: int, classes: int) -> Trainer:
    encoder, decoder = networks = pair(
        config, pixels, 2 * config.method.latent, config.method.latent
    )

    def loss(x: Tensor, y: Tensor) -> Tensor:
        x = coins(x)
        z, kl = sample(encoder(x))
        misfit = functional.binary_cross_entropy_with_logits(decoder(z), x, reduction="sum")
        return misfit / len(x) + kl.mean()

    return [(loss, list(networks))], list(networks)


def m2(config: Config, pixels: int, classes: int) -> Trainer:
    method = config.method
    size, latent, count = method.latent, method.m2_latent, method.labeled_batch_size
    m1 = pair(config, pixels, 2 * size, size)
    ends = [(size, classes), (size + classes, 2 * latent), (latent + classes, 2 * size)]
    networks = [MLP(a, *method.m2_widths, b, activation=method.m2_activation) for a, b in ends]
    guess, infer, generate = networks

    def loss(x: Tensor, y: Tensor) -> Tensor:
        with torch.no_grad():
            x, _ = sample(m1[0](coins(x)))
        logits = guess(x)
        rows = torch.cat([x[:count], x[count:].repeat_interleave(classes, 0)])
        every = torch.eye(classes, device=x.device).repeat(len(x) - count, 1)
        labels = torch.cat([functional.one_hot(y[:count], classes), every])
        z, kl = sample(infer(torch.cat([rows, labels], 1)))
        centre, spread = generate(torch.cat([z, labels], 1)).chunk(2, 1)
        losses = kl + 0.5 * (spread + (rows - centre).square() * (-spread).exp()).sum(1)
        logs = logits[count:].log_softmax(1)
        unlabeled = (logs.exp() * (losses[count:].view(-1, classes) + logs)).sum(1).mean()
        labeled = functional.cross_entropy(logits[:count], y[:count])
        return unlabeled + 0.002 * losses[:count].mean() + method.alpha * labeled

    return [(loss, networks)], [*m1, *networks]


def gan(config: Config, pixels: int, classes: int) -> Trainer:
    discriminator, generator = networks = pair(config, pixels, 1, config.method.latent)
    made, noise = {}, config.method.instance_noise

    def discriminate(x: Tensor) -> Tensor:
        return discriminator(x + noise * torch.randn_like(x) if noise else x)

    def judge(x: Tensor, y: Tensor) -> Tensor:
        made["fakes"] = generator(torch.randn(len(x), config.method.latent, device=x.device)).tanh()
        real, fake = discriminate(torch.cat([2 * x - 1, made["fakes"].detach()])).chunk(2)
        return functional.softplus(-real).mean() + functional.softplus(fake).mean()

    def forge(x: Tensor, y: Tensor) -> Tensor:
        return functional.softplus(-discriminate(made["fakes"])).mean()

    return [(judge, [discriminator]), (forge, [generator])], list(networks)


TRAINERS = {make.__name__: make for make in (autoencoder, stacked_autoencoder, vae, m2, gan)}


def build_step(config: Config, data: Dataset) -> tuple[Callable[[], None], int]:
    """Returns a function that takes one step, and the networks' parameter count."""
    images = torch.from_numpy(data.x_train).flatten(1).to(DEVICE) / 255
    labels, method = torch.from_numpy(data.y_train).long().to(DEVICE), config.method
    size = method.batch_size + getattr(method, "labeled_batch_size", 0)

    def draw() -> tuple[Tensor, Tensor]:
        rows = torch.randint(len(images), (size,), device=DEVICE)
        return images.index_select(0, rows), labels[rows]

    return descend(config, TRAINERS[method.name](config, images.shape[1], len(data.classes)), draw)


def descend(config: Config, trainer: Trainer, draw: Callable) -> tuple[Callable[[], None], int]:
    updates, networks = trainer
    everything = nn.ModuleList(networks).to(DEVICE)
    groups = [list(nn.ModuleList(moved).parameters()) for _, moved in updates]
    decay = config.optimizer.weight_decay
    optimizers = [
        torch.optim.AdamW(group, 1e-3, weight_decay=decay, fused=True) for group in groups
    ]
    params = [param for group in groups for param in group]
    average = [param.detach().clone() for param in params]

    def step() -> None:
        batch = draw()
        for (loss, _), group, optimizer in zip(updates, groups, optimizers, strict=True):
            optimizer.zero_grad()
            loss(*batch).backward(inputs=group)
            optimizer.step()
        with torch.no_grad():
            torch._foreach_lerp_(average, params, 1 - config.optimizer.ema_decay)

    return step, sum(param.numel() for param in everything.parameters())
