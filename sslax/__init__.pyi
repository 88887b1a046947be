from . import estimators as estimators
from .augment.affine import affine_jitter as affine_jitter
from .augment.crop import flip_crop as flip_crop
from .augment.mixup import mixup as mixup
from .augment.noise import gaussian_noise as gaussian_noise
from .losses.consistency import consistency_loss as consistency_loss
from .losses.consistency import entropy_loss as entropy_loss
from .losses.mixmatch import mixmatch as mixmatch
from .losses.mixmatch import mixmatch_loss as mixmatch_loss
from .losses.targets import guess_labels as guess_labels
from .losses.targets import sharpen as sharpen
from .solvers.solution import Solution as Solution

__version__: str
