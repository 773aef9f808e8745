import sys

from backend.cli.app import app

if __name__ == "__main__":
    app(["serve", *sys.argv[1:]], prog_name="fewview")
