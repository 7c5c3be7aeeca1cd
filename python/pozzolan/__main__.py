from pozzolan.cli import main

main()
