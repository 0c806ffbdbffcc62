from touba_lsp.main import main

main()
