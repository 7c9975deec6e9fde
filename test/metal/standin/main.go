// Command standin is the program of the pause, web and CoreDNS images. As pause it only waits. As the others it also
// answers every request on their ports, which is enough for their probes. It resolves no names.
package main

import (
	"fmt"
	"log"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
)

func main() {
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM, syscall.SIGINT)
	switch {
	case filepath.Base(os.Args[0]) != "pause":
		go serve(":8080")
		go serve(":8181")
	case len(os.Args) > 1: // kubeadm's health check runs `pause -v`, and waits for it to end
		fmt.Println("a stand-in for pause")
		return
	}
	<-stop
}

func serve(address string) {
	log.Fatal(http.ListenAndServe(address, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(w, "ok")
	})))
}
