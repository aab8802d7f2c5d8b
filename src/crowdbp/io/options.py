"""The options that readers heed."""

from crowdbp.options import FORMATS as FORMATS
from crowdbp.options import ReadOptions as ReadOptions
