"""Every method that the `[method]` table can name."""

from sslax.methods.mixmatch import MixMatch
from sslax.methods.supervised import Supervised

MethodConfig = MixMatch | Supervised
