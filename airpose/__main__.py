from airpose.cli import main

main()
