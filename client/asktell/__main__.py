from asktell.cli import main

main()
