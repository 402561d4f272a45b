.PHONY: launcher install-launcher uninstall-launcher
