from barrierlab.cli.main import main

main()
