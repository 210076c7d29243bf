from benchmarks.everything.driver import main

main()
