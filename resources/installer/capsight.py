"""What PyInstaller freezes as the window."""

from gui.main import main

raise SystemExit(main())
