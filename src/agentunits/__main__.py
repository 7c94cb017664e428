from agentunits.cli.main import main

main()
