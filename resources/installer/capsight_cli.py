"""What PyInstaller freezes as the command line."""

from core.cli.main import main

main()
