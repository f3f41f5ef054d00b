from reprobisect.cli import main

main()
