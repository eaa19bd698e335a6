"""`python -m scoreimg`, which is also how torchrun starts it."""

from scoreimg.cli import app

if __name__ == "__main__":
    app(prog_name="scoreimg")
