"""Adds uploaded images to the articles of a disposable WordPress or MediaWiki, for image_selection.py. It needs `php`.

Each article gets several of its platform's forms of image markup. One more image, whose name starts with
RECURRING_NAME, goes into many articles, as a signature or the icon of a notice does.
"""

import json
import os
import subprocess
import tempfile
from pathlib import Path

import PIL.Image

RECURRING_NAME = "Recurring"
_PHOTO_DIRECTORY = Path("/usr/share/gimp/2.0/help/ko/images")
_PHOTO_COUNT = 160

_FILL_WORDPRESS = r"""<?php require 'wp-load.php'; require 'wp-admin/includes/image.php'; kses_remove_filters();
$files = glob(getenv('UPLOADS') . '/Photo*');
function upload($file, $post = 0) {
    $stored = wp_upload_bits(basename($file), null, file_get_contents($file));
    $id = wp_insert_attachment(['post_mime_type' => $stored['type'], 'post_title' => basename($file),
        'post_status' => 'inherit'], $stored['file'], $post);
    wp_update_attachment_metadata($id, wp_generate_attachment_metadata($id, $stored['file']));
    return $id;
}
$tag = fn($id) => '<img class="wp-image-' . $id . '" alt="" src="' . wp_get_attachment_image_url($id, 'medium') . '">';
$posts = get_posts(['numberposts' => 30, 'orderby' => 'ID', 'order' => 'ASC']);
if (!get_option('has_benchmark_images')) {
    $recurring = upload(glob(getenv('UPLOADS') . '/Recurring*')[0]);
    set_theme_mod('custom_logo', $recurring);
    foreach ($posts as $index => $post) {
        $next = function () use (&$files, $post) { return upload(array_pop($files), $post->ID); };
        $blocks = explode("\n", preg_replace('/<!-- wp:nextpage.*/', '', $post->post_content));
        $id = $next();
        $caption = "Abbildung $index";
        array_splice($blocks, 1, 0, match ($index % 6) {
            0 => '<figure class="wp-block-image">' . $tag($id) . "<figcaption>$caption</figcaption></figure>",
            1 => '[caption width="300"]<a href="' . wp_get_attachment_url($id) . '">' . $tag($id)
                . "</a> {$caption}[/caption]",
            2 => '[gallery ids="' . implode(',', [$id, $next(), $next()]) . '"]',
            3 => '<p><a href="' . get_attachment_link($id) . '">' . $tag($id) . '</a></p>',
            4 => '<ul><li>Vorher ' . $tag($id) . ' und nachher ' . $tag($next()) . '</li></ul>',
            5 => '<figure class="wp-block-gallery"><figure class="wp-block-image">' . $tag($id) . '</figure>'
                . '<figure class="wp-block-image">' . $tag($next()) . '</figure></figure>',
        });
        $blocks[] = '<figure class="wp-block-image">' . $tag($next())
            . ($index % 2 ? "<figcaption>Zum Schluss $index</figcaption>" : '') . '</figure>';
        if ($index % 3 == 0) $blocks[] = '<p>' . $tag($recurring) . '</p>';
        if ($index % 2 == 0) set_post_thumbnail($post->ID, $next());
        wp_update_post(wp_slash(['ID' => $post->ID, 'post_content' => implode("\n", $blocks)]));
    }
    update_option('has_benchmark_images', 1);
}
echo "\n", json_encode(array_map(fn($post) => wp_make_link_relative(get_permalink($post)), $posts));
"""

_FILL_MEDIAWIKI = r"""<?php require getcwd() . '/maintenance/Maintenance.php';
class AddImages extends Maintenance { function execute() {
    $files = array_map('basename', glob(getenv('UPLOADS') . '/Photo*'));
    $next = function () use (&$files) { return 'File:' . array_pop($files); };
    $factory = MediaWiki\MediaWikiServices::getInstance()->getWikiPageFactory();
    $ids = $this->getDB(DB_REPLICA)->selectFieldValues('page', 'page_id',
        ['page_namespace' => 0, 'page_is_redirect' => 0, 'page_len > 1000'], __METHOD__, ['LIMIT' => 30]);
    foreach ($ids as $index => $id) {
        $page = $factory->newFromID($id);
        $paths[] = $page->getTitle()->getLocalURL();
        $text = $page->getContent()->getText();
        if (str_contains($text, 'File:Photo')) continue;
        $blocks = explode("\n\n", $text);
        array_splice($blocks, 1, 0, match ($index % 5) {
            0 => '[[' . $next() . "|thumb|120px|Ilustracja $index]]",
            1 => '[[' . $next() . '|center|120px]]',
            2 => "{| class=wikitable\n! Nazwa !! Widok\n|-\n| Pierwszy || [[" . $next() . "|100px]]\n|-\n| Drugi || [["
                . $next() . "|100px]]\n|}",
            3 => '* Przed [[' . $next() . '|100px]] i po [[' . $next() . '|100px]]',
            4 => '[[' . $next() . "|frame|left|Rycina $index]]",
        });
        array_splice($blocks, -1, 0, $index % 2 ? '[[' . $next() . "|thumb|120px|Na koniec $index]]"
            : "== Galeria ==\n<gallery>\n" . $next() . "|Widok $index\n" . $next() . "\n</gallery>");
        if ($index % 3 == 0) array_unshift($blocks, "{| class=infobox\n|-\n| colspan=2 | [[" . $next()
            . "|120px]]\n|-\n! Rok\n| 2018\n|}");
        if ($index % 3 == 1) array_splice($blocks, 2, 0, '[[File:Recurring.png|40px]] Ta sekcja wymaga uzupełnienia.');
        $content = new WikitextContent(implode("\n\n", $blocks));
        $page->doUserEditContent($content, User::newFromName('Admin'), 'images');
    }
    echo "\n", json_encode($paths);
} }
$maintClass = AddImages::class; require RUN_MAINTENANCE_IF_MAIN;
"""


def fill_site(platform: str, site_directory: Path) -> list[str]:
    """Add the images unless an earlier call did, and return the URL paths of the articles."""
    with tempfile.TemporaryDirectory() as directory:
        uploads = Path(directory, "uploads")
        _write_uploads(uploads)
        script = Path(directory, "fill.php")
        script.write_text(_FILL_WORDPRESS if platform == "wordpress" else _FILL_MEDIAWIKI)
        commands = [["maintenance/importImages.php", uploads]] if platform == "mediawiki" else []
        environment = os.environ | {"UPLOADS": str(uploads)}
        for arguments in [*commands, [script]]:
            output = subprocess.check_output(["php", *arguments], cwd=site_directory, env=environment, text=True)
    return json.loads(output.rpartition("\n")[2])


def _write_uploads(directory: Path) -> None:
    """Write evenly spaced illustrations of GIMP's manual as JPEG files, and the recurring image."""
    directory.mkdir()
    paths = [path for path in sorted(_PHOTO_DIRECTORY.rglob("*.png")) if path.stat().st_size > 12_000]
    for index, path in enumerate(paths[:: len(paths) // _PHOTO_COUNT][:_PHOTO_COUNT]):
        with PIL.Image.open(path) as image:
            image.convert("RGBA").convert("RGB").resize((480, 360)).save(directory / f"Photo{index:03}.jpg")
    (directory / f"{RECURRING_NAME}.png").write_bytes((_PHOTO_DIRECTORY / "note.png").read_bytes())
