from vlmhost.jobs.keep.caller import hand_over


def main() -> None:
    hand_over()
    from vlmhost.cli import run_here

    run_here()


if __name__ == "__main__":
    main()
