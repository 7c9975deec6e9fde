# Says which packages and which of the $images this host can get, and changes nothing.
if $with_packages; then
	mkdir "$scratch/packages"
	chmod 711 "$scratch"
	packages offers "$scratch/packages"
fi
for image in $images; do echo "image $image $(image_state "$image")"; done
