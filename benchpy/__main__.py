from benchpy.cli import main

main()
