"""Every method that the `[method]` table can name."""

from sslax.methods.autoencoder import Autoencoder
from sslax.methods.cyclegan import CycleGAN
from sslax.methods.gan import GAN
from sslax.methods.m2 import M2
from sslax.methods.mixmatch import MixMatch
from sslax.methods.pu import PU
from sslax.methods.regularized import VAT, EntropyMinimization, MeanTeacher, PiModel, PseudoLabel
from sslax.methods.stacked import StackedAutoencoder
from sslax.methods.supervised import Supervised
from sslax.methods.text_synthesis import TextSynthesis
from sslax.methods.vae import VAE
from sslax.methods.weak_strong import UDA, FixMatch, FlexMatch, FreeMatch, SoftMatch

MethodConfig = (
    Supervised
    | MixMatch
    | PseudoLabel
    | EntropyMinimization
    | PiModel
    | MeanTeacher
    | VAT
    | UDA
    | FixMatch
    | FlexMatch
    | FreeMatch
    | SoftMatch
    | PU
    | Autoencoder
    | StackedAutoencoder
    | VAE
    | M2
    | GAN
    | CycleGAN
    | TextSynthesis
)
