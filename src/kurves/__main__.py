from kurves.cli import main

main()
