"""`python -m hvgae_cli`, which is also how torchrun starts the command."""

from hvgae_cli.main import main

main()
