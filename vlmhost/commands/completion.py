import click

from vlmhost.base.errors import InputError
from vlmhost.jobs.terminal.console import write


@click.command("completion")
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish", "powershell"]))
def command(shell: str) -> None:
    """Print the script that lets Tab complete commands, options and models.

    \b
      vlmhost completion bash >> ~/.bashrc
      vlmhost completion zsh >> ~/.zshrc
      vlmhost completion fish > ~/.config/fish/completions/vlmhost.fish
      vlmhost completion powershell >> $PROFILE

    Run the line for your shell once, and open a new terminal. The script asks vlmhost what there
    is, so it also knows the options of later versions. In zsh it must come after compinit.
    """
    from click.shell_completion import get_completion_class

    if (completion := get_completion_class(shell)) is None:
        raise InputError(f"This click has no completion for {shell}. Run `pip install -U click`.")
    root = click.get_current_context().find_root().command
    write(f"\n{completion(root, {}, 'vlmhost', '_VLMHOST_COMPLETE').source()}\n")
