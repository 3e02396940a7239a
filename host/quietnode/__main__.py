from quietnode.cli import main

main()
