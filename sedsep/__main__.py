from sedsep.cli.main import main

raise SystemExit(main())
