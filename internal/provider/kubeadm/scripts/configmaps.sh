# Prints the ConfigMaps from which kubeadm writes every host's files.
kube_system get configmap kubeadm-config kubelet-config -o json
