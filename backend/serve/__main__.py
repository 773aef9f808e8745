import sys

from backend.cli.main import main

if __name__ == "__main__":
    main(["serve", *sys.argv[1:]])
