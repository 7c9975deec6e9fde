package aws

import "context"

// Pager is any of the SDK's paginators.
type Pager[Page, Options any] interface {
	HasMorePages() bool
	NextPage(context.Context, ...func(*Options)) (Page, error)
}

// EachPage visits every page, until one cannot be read.
func EachPage[Page, Options any](ctx context.Context, pages Pager[Page, Options], visit func(Page)) error {
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return err
		}
		visit(page)
	}
	return nil
}

// AllItems returns the items of every page, or none.
func AllItems[Page, Options, Item any](ctx context.Context, pages Pager[Page, Options], itemsOf func(Page) []Item) (items []Item, err error) {
	if err := EachPage(ctx, pages, func(page Page) { items = append(items, itemsOf(page)...) }); err != nil {
		return nil, err
	}
	return items, nil
}
